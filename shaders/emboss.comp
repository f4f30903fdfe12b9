#version 450
// Embosses one storage image into another of the same size.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0, rgba8) readonly uniform image2D source;
layout(binding = 1, rgba8) writeonly uniform image2D target;

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy), size = imageSize(target);
    if (any(greaterThanEqual(at, size))) return;
    vec3 here = imageLoad(source, at).rgb, beside = imageLoad(source, min(at + 1, size - 1)).rgb;
    imageStore(target, at, vec4(here * 0.7 + 0.15 + dot(beside - here, vec3(0.5)), 1.0));
}
