#version 450
// A floor, six blocks and a ring, in 1950 vertices. With `value` 1 they are seen from the sun.
layout(push_constant) uniform Push { uint value; uint work; uint frame; uint count; uvec2 extent; };
layout(location = 0) out vec3 world;
layout(location = 1) out vec3 normal;
layout(location = 2) flat out vec3 albedo;
layout(location = 3) flat out vec3 sun;
layout(location = 4) out vec3 from_sun;
invariant gl_Position;  // a depth prepass must give the very depths that the second pass tests

const float TURN = 6.2831853;
const vec2 QUAD[6] = vec2[](vec2(0, 0), vec2(1, 0), vec2(0, 1), vec2(0, 1), vec2(1, 0), vec2(1, 1));

mat3 about_y(float angle) { return mat3(cos(angle), 0, -sin(angle), 0, 1, 0, sin(angle), 0, cos(angle)); }

// Right, down and forward, for a viewer who looks along `forward`.
mat3 facing(vec3 forward) {
    vec3 right = normalize(cross(forward, vec3(0, 1, 0)));
    return mat3(right, cross(forward, right), forward);
}

void block(int which, int face, vec2 corner) {
    float side = face < 3 ? 1.0 : -1.0;
    vec3 local = vec3(side, corner * 2.0 - 1.0), outward = vec3(side, 0, 0);
    if (face % 3 == 1) { local = local.yxz; outward = outward.yxz; }
    if (face % 3 == 2) { local = local.zyx; outward = outward.zyx; }
    float height = 0.3 + 0.16 * float(which * 2 % 5);
    mat3 turn = about_y(TURN * float(which) / 6.0 + 0.25);
    world = turn * (local * vec3(0.36, height, 0.36) + vec3(2.5, height, 0));
    normal = turn * outward;
    albedo = 0.6 + 0.35 * cos(TURN * (float(which) / 6.0 + vec3(0.0, 0.33, 0.67)));
}

void ring(int cell, vec2 corner, float time) {
    vec2 angle = TURN * (vec2(cell % 24, cell / 24) + corner) / vec2(24, 12);
    vec3 spoke = vec3(cos(angle.x), sin(angle.x), 0);
    vec3 outward = spoke * cos(angle.y) + vec3(0, 0, sin(angle.y));
    mat3 turn = about_y(0.5 + time);
    world = turn * (spoke * 0.85 + outward * 0.3) + vec3(0, 1.3, 0);
    normal = turn * outward;
    albedo = vec3(1.0, 0.72, 0.25);
}

void main() {
    float time = float(frame % 62832u) * 0.01;
    int quad = gl_VertexIndex / 6;
    vec2 corner = QUAD[gl_VertexIndex % 6];
    if (quad == 0) {
        world = vec3(corner.x - 0.5, 0, corner.y - 0.5) * 7.6;
        normal = vec3(0, 1, 0);
        albedo = vec3(0.78, 0.8, 0.82);
    } else if (quad < 37) {
        block((quad - 1) / 6, (quad - 1) % 6, corner);
    } else {
        ring(quad - 37, corner, time);
    }

    // `work` stands in for skinning. The position depends on it, so that no compiler can drop the loop.
    uint state = uint(gl_VertexIndex) + 1u;
    for (uint i = 0u; i < work; i++) state = (state ^ (state >> 13)) * 1664525u + 1013904223u;
    world.y += float(state & 1u) * 1e-6;

    sun = normalize(vec3(-0.7, 0.8, 0.3));
    from_sun = (world * facing(-sun)) / vec3(5.4, 5.4, 12.0) + vec3(0, 0, 0.5);
    vec3 eye = about_y(0.35 + 0.2 * time) * vec3(0, 4.2, 7.2);
    vec3 view = (world - eye) * facing(normalize(vec3(0, 0.3, 0) - eye));
    vec2 lens = 2.7 * vec2(float(extent.y) / float(extent.x), 1.0);
    gl_Position = value == 1u ? vec4(from_sun, 1) : vec4(view.xy * lens, (view.z - 3.0) * 16.0 / 13.0, view.z);
}
