#version 450
// The scene in sunlight, with shadows from a depth image that was drawn from the sun.
layout(binding = 0) uniform sampler2D shadow;
layout(location = 1) in vec3 normal;
layout(location = 2) flat in vec3 albedo;
layout(location = 3) flat in vec3 sun;
layout(location = 4) in vec3 from_sun;
layout(location = 0) out vec4 color;

void main() {
    vec4 nearest = textureGather(shadow, from_sun.xy * 0.5 + 0.5);
    float lit = dot(step(from_sun.z - 0.008, nearest), vec4(0.25));
    color = vec4(albedo * (0.28 + 0.8 * lit * max(dot(normalize(normal), sun), 0.0)), 1.0);
}
