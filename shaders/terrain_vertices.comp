#version 450
// The 32 x 32 vertices of an island: x, height, z and shade.
layout(local_size_x = 64) in;
layout(binding = 0) writeonly buffer Vertices { vec4 vertices[]; };

float height(vec2 at) {
    float hills = 0.75 + 0.2 * sin(at.x * 7.0) * cos(at.y * 6.0) + 0.08 * sin(at.x * 13.0 + at.y * 17.0);
    return max(hills * exp(-2.6 * dot(at, at)) - 0.1, 0.0);
}

void main() {
    uint index = gl_GlobalInvocationID.x;
    if (index >= uint(vertices.length())) return;
    vec2 at = vec2(index % 32u, index / 32u) / 15.5 - 1.0;
    vertices[index] = vec4(at.x, height(at), at.y, 0.85 + 3.0 * (height(at + vec2(0.05, 0.0)) - height(at)));
}
