#version 450
// One triangle that covers the render area.
layout(push_constant) uniform Push { uint value; uint work; uint frame; uint count; uvec2 extent; };
layout(location = 0) out vec2 uv;

void main() {
    // `work` makes the stage slow. The depth depends on it, so that no compiler can drop the loop.
    uint state = uint(gl_VertexIndex) + 1u;
    for (uint i = 0u; i < work; i++) state = (state ^ (state >> 13)) * 1664525u + 1013904223u;
    int corner = gl_VertexIndex % 3;  // an indirect draw may start at any vertex
    uv = vec2(corner & 1, corner >> 1) * 2.0;
    gl_Position = vec4(uv * 2.0 - 1.0, float(state & 1u) * 1e-6, 1.0);
}
