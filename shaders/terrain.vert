#version 450
// The island from a vertex buffer, seen from above one corner.
layout(push_constant) uniform Push { uint value; uint work; uint frame; uint count; uvec2 extent; };
layout(location = 0) in vec4 vertex;
layout(location = 1) flat out vec3 tint;

void main() {
    vec4 v = clamp(vertex, -1.5, 1.5);  // a faulty path may hand over any bytes
    float angle = 0.785 + 0.3 * sin(float(frame % 62832u) * 0.01);
    vec2 ground = mat2(cos(angle), sin(angle), -sin(angle), cos(angle)) * v.xz;
    vec3 land = v.y < 0.05 ? vec3(0.9, 0.8, 0.55) : mix(vec3(0.25, 0.6, 0.25), vec3(1.0), v.y * v.y * 2.5);
    tint = (v.y <= 0.0 ? vec3(0.15, 0.42, 0.75) : land) * v.w;
    gl_Position = vec4(ground.x * 1.15 * float(extent.y) / float(extent.x), 0.2 + ground.y * 0.52 - v.y * 1.2, 0.5, 1);
}
