#version 450
// Writes the corners of an octahedron. The three bits of a face's number are its signs.
layout(local_size_x = 24) in;
layout(binding = 0) writeonly buffer Corners { vec4 corners[]; };

void main() {
    uint index = gl_GlobalInvocationID.x, face = index / 3u, axis = index % 3u;
    vec4 corner = vec4(0.0);
    corner[axis] = (face >> axis & 1u) == 0u ? 1.0 : -1.0;
    if (index < uint(corners.length())) corners[index] = corner;
}
