#version 450
// Blurs a sampled image into a storage image.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D source;
layout(binding = 1, rgba8) writeonly uniform image2D target;

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy), size = imageSize(target);
    if (any(greaterThanEqual(at, size))) return;
    vec3 sum = vec3(0.0);
    for (int i = 0; i < 9; i++) {
        vec2 tap = vec2(at) + 0.5 + 1.5 * vec2(i % 3 - 1, i / 3 - 1);
        sum += textureLod(source, tap / vec2(size), 0.0).rgb;
    }
    imageStore(target, at, vec4(sum / 9.0, 1.0));
}
