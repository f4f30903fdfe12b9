#version 450
// Draws a line wherever a depth image bends or jumps.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D depth;
layout(binding = 1, rgba8) writeonly uniform image2D target;

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy), size = imageSize(target);
    if (any(greaterThanEqual(at, size))) return;
    vec2 uv = (vec2(at) + 0.5) / vec2(size), texel = 1.0 / vec2(size);
    float here = textureLod(depth, uv, 0.0).r, around = 0.0;
    for (int i = 0; i < 4; i++) {
        around += textureLod(depth, uv + texel * (i < 2 ? vec2(i * 2 - 1, 0) : vec2(0, i * 2 - 5)), 0.0).r;
    }
    float line = smoothstep(0.0005, 0.003, abs(around - 4.0 * here));
    imageStore(target, at, vec4(mix(vec3(0.3, 0.55, 0.95) * (1.2 - here), vec3(1.0), line), 1.0));
}
