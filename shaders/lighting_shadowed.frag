#version 450
// Lights a G-buffer of scene.vert with the sun, and with shadows from a depth image that was drawn from it.
layout(push_constant) uniform Push { uint value; uint work; uint frame; uint count; uvec2 extent; };
layout(binding = 0) uniform sampler2D albedos;
layout(binding = 1) uniform sampler2D normals;
layout(binding = 2) uniform sampler2D depths;
layout(binding = 3) uniform sampler2D shadow;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

// Undoes the camera of scene.vert.
vec3 world_at(vec2 uv, float depth, vec2 size, float time) {
    float turn = 0.35 + 0.2 * time, z = 48.0 / (16.0 - 13.0 * depth);
    vec3 eye = vec3(7.2 * sin(turn), 4.2, 7.2 * cos(turn)), forward = normalize(vec3(0, 0.3, 0) - eye);
    vec3 right = normalize(cross(forward, vec3(0, 1, 0)));
    vec2 across = (uv * 2.0 - 1.0) * vec2(size.x / size.y, 1.0) / 2.7;
    return eye + z * (forward + across.x * right + across.y * cross(forward, right));
}

void main() {
    float time = float(frame % 62832u) * 0.01;
    vec3 world = world_at(uv, texture(depths, uv).r, vec2(textureSize(depths, 0)), time);
    vec3 sun = normalize(vec3(-0.7, 0.8, 0.3)), right = normalize(cross(-sun, vec3(0, 1, 0)));
    vec3 from_sun = world * mat3(right, cross(-sun, right), -sun) / vec3(5.4, 5.4, 12.0) + vec3(0, 0, 0.5);
    float lit = dot(step(from_sun.z - 0.008, textureGather(shadow, from_sun.xy * 0.5 + 0.5)), vec4(0.25));
    vec4 normal = texture(normals, uv);
    float light = 0.28 + 0.8 * lit * max(dot(normal.xyz * 2.0 - 1.0, sun), 0.0);
    color = vec4(texture(albedos, uv).rgb * mix(light, 1.0, normal.a), 1.0);
}
