#version 450
// Each word holds its own index.
layout(local_size_x = 64) in;
layout(binding = 0) writeonly buffer Words { uint words[]; };

void main() {
    uint index = gl_GlobalInvocationID.x;
    if (index < uint(words.length())) words[index] = index;
}
