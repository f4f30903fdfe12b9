#version 450
// The scene in sunlight.
layout(location = 1) in vec3 normal;
layout(location = 2) flat in vec3 albedo;
layout(location = 3) flat in vec3 sun;
layout(location = 0) out vec4 color;

void main() {
    color = vec4(albedo * (0.28 + 0.8 * max(dot(normalize(normal), sun), 0.0)), 1.0);
}
