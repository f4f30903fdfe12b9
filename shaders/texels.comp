#version 450
// Stands in for an image loader: 128 x 128 RGBA8 texels of a sun on a chequered ground.
layout(local_size_x = 64) in;
layout(binding = 0) writeonly buffer Texels { uint texels[]; };

void main() {
    uint index = gl_GlobalInvocationID.x;
    if (index >= uint(texels.length())) return;
    uvec2 at = uvec2(index % 128u, index / 128u);
    vec2 place = (vec2(at) - 63.5) / 64.0;
    vec3 color = ((at.x ^ at.y) & 16u) == 0u ? vec3(0.13, 0.35, 0.65) : vec3(0.85, 0.9, 0.95);
    float rays = 0.66 + 0.12 * cos(12.0 * atan(place.y, place.x));
    if (length(place) < rays) color = length(place) < 0.42 ? vec3(1.0, 0.82, 0.2) : vec3(0.92, 0.35, 0.15);
    texels[index] = packUnorm4x8(vec4(color, 1.0));
}
