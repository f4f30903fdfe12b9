#version 450
// Paints a Julia set.
layout(push_constant) uniform Push { uint value; uint work; uint frame; uint count; uvec2 extent; };
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0, rgba8) writeonly uniform image2D target;

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy), size = imageSize(target);
    if (any(greaterThanEqual(at, size))) return;
    float time = float(frame % 62832u) * 0.01;
    vec2 z = (vec2(at) + 0.5 - 0.5 * vec2(size)) * 2.0 / float(size.y);
    vec2 c = vec2(-0.78, 0.2) + 0.04 * vec2(sin(time), cos(time));
    int steps = 0;
    for (; steps < 40 && dot(z, z) < 4.0; steps++) z = vec2(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + c;
    float heat = float(steps) / 40.0;
    imageStore(target, at, vec4(0.06 + 1.3 * heat, 0.07 + 0.85 * heat * heat, 0.15 + 0.4 * sin(heat * 3.0), 1.0));
}
