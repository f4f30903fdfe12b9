#version 450
// A bar chart of four bars. Each has six vertices, whose attribute is its height.
layout(location = 0) in vec4 height;
layout(location = 1) flat out vec3 tint;

const vec2 QUAD[6] = vec2[](vec2(0, 0), vec2(1, 0), vec2(0, 1), vec2(0, 1), vec2(1, 0), vec2(1, 1));

void main() {
    float bar = float(gl_VertexIndex / 6);
    vec2 corner = QUAD[gl_VertexIndex % 6];
    tint = 0.6 + 0.35 * cos(bar * 1.1 + vec3(0.0, 2.1, 4.2));
    gl_Position = vec4(-0.75 + bar * 0.4 + corner.x * 0.3, 0.8 - 1.6 * corner.y * clamp(height.x, 0.0, 1.0), 0.5, 1);
}
