#version 450
// Places particles in a spiral galaxy: x, y, size and distance from the centre.
layout(push_constant) uniform Push { uint value; uint work; uint frame; uint count; uvec2 extent; };
layout(local_size_x = 64) in;
layout(binding = 0) writeonly buffer Particles { vec4 particles[]; };

float random(uint seed) {
    seed = (seed ^ (seed >> 15)) * 2246822519u;
    seed = (seed ^ (seed >> 13)) * 3266489917u;
    return float(seed >> 8) / 16777216.0;
}

void main() {
    uint index = gl_GlobalInvocationID.x;
    if (index >= uint(particles.length())) return;
    float radius = random(index * 4u + 1u);
    float angle = float(index % 3u) * 2.0943951 + radius * 5.0 + random(index * 4u + 2u) * 0.7;
    angle -= float(frame % 62832u) * 0.01;
    float size = 0.012 + 0.03 * random(index * 4u + 3u);
    particles[index] = vec4(radius * vec2(1.5 * cos(angle), 0.88 * sin(angle)), size, radius);
}
