#version 450
// Three vertices for each particle of a storage buffer.
layout(push_constant) uniform Push { uint value; uint work; uint frame; uint count; uvec2 extent; };
layout(binding = 0) readonly buffer Particles { vec4 particles[]; };
layout(location = 0) out vec2 place;
layout(location = 1) flat out vec3 tint;

const vec2 CORNERS[3] = vec2[](vec2(-1.0, -1.74), vec2(-1.0, 1.74), vec2(2.0, 0.0));

void main() {
    // Clamped, because a faulty path may hand over any bytes.
    vec4 particle = clamp(particles[gl_VertexIndex / 3], vec4(-2, -2, 0, 0), vec4(2, 2, 0.05, 1));
    place = CORNERS[gl_VertexIndex % 3];
    tint = mix(vec3(1.0, 0.85, 0.5), vec3(0.35, 0.6, 1.0), particle.w);
    gl_Position = vec4((particle.xy + place * particle.z) * vec2(float(extent.y) / float(extent.x), 1), 0.5, 1);
}
