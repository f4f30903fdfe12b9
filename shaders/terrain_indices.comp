#version 450
// Two triangles for each of the island's 31 x 31 cells, from back to front.
layout(local_size_x = 64) in;
layout(binding = 0) writeonly buffer Indices { uint indices[]; };

const uint CORNERS[6] = uint[](0u, 1u, 32u, 32u, 1u, 33u);

void main() {
    uint cell = gl_GlobalInvocationID.x;
    if (cell >= uint(indices.length()) / 6u) return;
    for (uint i = 0u; i < 6u; i++) indices[cell * 6u + i] = cell / 31u * 32u + cell % 31u + CORNERS[i];
}
