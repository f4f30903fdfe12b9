#version 450
// Stands in for a font rasterizer: a strip of 128 x 32 one-byte texels, with S, Y, N and C in four cells.
layout(local_size_x = 64) in;
layout(binding = 0) writeonly buffer Texels { uint words[]; };

// Six rows of five dots each, from the highest bits down.
const uint GLYPHS[4] = uint[](0x1F07043Eu, 0x23151084u, 0x239ACE31u, 0x1F08420Fu);

uint coverage(uint x, uint y) {
    uvec2 at = (uvec2(x % 32u, y) - uvec2(6u, 4u)) / 4u;
    if (at.x >= 5u || at.y >= 6u) return 0u;
    return 255u * (GLYPHS[x / 32u] >> (29u - 5u * at.y - at.x) & 1u);
}

void main() {
    uint index = gl_GlobalInvocationID.x, word = 0u;
    if (index >= uint(words.length())) return;
    for (uint i = 0u; i < 4u; i++) word |= coverage(index % 32u * 4u + i, index / 32u) << (8u * i);
    words[index] = word;
}
