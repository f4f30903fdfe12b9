#version 450
// Places instances on a turning ring, with a large one in its middle. Their other members stay as they are.
layout(push_constant) uniform Push { uint value; uint work; uint frame; uint count; uvec2 extent; };
layout(local_size_x = 16) in;
struct Instance { vec4 x, y, z; uint index_and_mask, offset_and_flags; uvec2 address; };
layout(binding = 0) writeonly buffer Instances { Instance instances[]; };

void main() {
    uint index = gl_GlobalInvocationID.x, total = uint(instances.length());
    if (index >= total) return;
    float time = float(frame % 62832u) * 0.01;
    float angle = 6.2831853 * float(index) / float(max(total - 1u, 1u)) + time + 0.3;
    float size = index == 0u ? 0.95 : 0.45, radius = index == 0u ? 0.0 : 2.3;
    float c = size * cos(angle + time), s = size * sin(angle + time);
    instances[index].x = vec4(c, 0.0, s, radius * cos(angle));
    instances[index].y = vec4(0.0, 1.3 * size, 0.0, 1.3 * size + 0.1);
    instances[index].z = vec4(-s, 0.0, c, radius * sin(angle));
}
