#version 450
// Albedo and normal. The normal's alpha is 0 wherever there is a surface.
layout(location = 0) in vec3 world;
layout(location = 1) in vec3 normal;
layout(location = 2) flat in vec3 albedo;
layout(location = 0) out vec4 out_albedo;
layout(location = 1) out vec4 out_normal;

void main() {
    bool dark_tile = world.y < 0.001 && mod(floor(world.x) + floor(world.z), 2.0) > 0.5;
    out_albedo = vec4(albedo * (dark_tile ? 0.7 : 1.0), 1.0);
    out_normal = vec4(normalize(normal) * 0.5 + 0.5, 0.0);
}
