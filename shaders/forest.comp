#version 450
// Culls a grid of trees against a view cone that swings from side to side, and lists those inside it.
layout(push_constant) uniform Push { uint value; uint work; uint frame; uint count; uvec2 extent; };
layout(local_size_x = 64) in;
layout(binding = 0) writeonly buffer Visible { vec2 visible[]; };
layout(binding = 1) buffer Count { uint total; };

const uvec2 GRID = uvec2(24, 10);

void main() {
    uint index = gl_GlobalInvocationID.x, row = index / GRID.x;
    if (row >= GRID.y) return;
    vec2 place = (vec2(index % GRID.x, row) + vec2(0.25 + 0.5 * float(row & 1u), 0.5)) / vec2(GRID) * 2.0 - 1.0;
    vec2 sight = (place - vec2(0.0, 1.1)) * vec2(1.78, 1.0);
    float heading = 0.6 * sin(float(frame % 62832u) * 0.01);
    if (abs(atan(sight.x, -sight.y) - heading) > 0.62) return;
    uint slot = atomicAdd(total, 1u);
    if (slot < uint(visible.length())) visible[slot] = place;
}
