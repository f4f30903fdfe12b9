#version 450
// A pinwheel with twelve places: one blade for each instance.
layout(push_constant) uniform Push { uint value; uint work; uint frame; uint count; uvec2 extent; };
layout(location = 1) flat out vec3 tint;

const vec2 CORNERS[3] = vec2[](vec2(0.06, 0.0), vec2(0.92, -0.04), vec2(0.76, 0.26));

void main() {
    float place = float(gl_InstanceIndex) * 0.5235988;
    float angle = place + 0.1 + float(frame % 62832u) * 0.004;
    vec2 corner = mat2(cos(angle), sin(angle), -sin(angle), cos(angle)) * CORNERS[gl_VertexIndex % 3];
    tint = 0.62 + 0.38 * cos(place + vec3(0.0, 2.1, 4.2));
    gl_Position = vec4(corner * float(min(extent.x, extent.y)) / vec2(extent), 0.5, 1.0);
}
