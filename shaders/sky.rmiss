#version 460
#extension GL_EXT_ray_tracing : require
// A sky that pales towards the horizon.
layout(location = 0) rayPayloadInEXT vec4 found;

void main() {
    float height = clamp(gl_WorldRayDirectionEXT.y * 4.0 + 0.6, 0.0, 1.0);
    found = vec4(mix(vec3(0.75, 0.82, 0.9), vec3(0.35, 0.55, 0.85), height), 0.0);
}
