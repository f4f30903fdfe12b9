#version 460
#extension GL_EXT_ray_tracing : require
// Lights a face of the octahedron of gem.comp, in its instance's colour.
layout(location = 0) rayPayloadInEXT vec4 found;

void main() {
    vec3 signs = 1.0 - 2.0 * vec3(ivec3(gl_PrimitiveID) >> ivec3(0, 1, 2) & 1);
    vec3 normal = normalize(vec3(signs * gl_WorldToObjectEXT));
    vec3 tint = 0.55 + 0.45 * cos(0.8 * float(gl_InstanceID) + vec3(0.0, 2.1, 4.2));
    found = vec4(tint * (0.6 + 0.45 * dot(normal, normalize(vec3(-0.6, 0.8, -0.35)))), 1.0);
}
