#version 450
#extension GL_EXT_multiview : require
// An avenue of twelve pillars on a floor, in 468 vertices. View 0 is the left eye, and view 1 the right.
layout(push_constant) uniform Push { uint value; uint work; uint frame; uint count; uvec2 extent; };
layout(location = 1) out vec3 normal;
layout(location = 2) flat out vec3 albedo;
layout(location = 3) flat out vec3 sun;

const vec2 QUAD[6] = vec2[](vec2(-1, -1), vec2(1, -1), vec2(-1, 1), vec2(-1, 1), vec2(1, -1), vec2(1, 1));

void main() {
    int box = gl_VertexIndex / 36, face = gl_VertexIndex / 6 % 6;
    float side = face < 3 ? 1.0 : -1.0;
    vec3 corner = vec3(side, QUAD[gl_VertexIndex % 6]);
    normal = vec3(side, 0, 0);
    if (face % 3 == 1) { corner = corner.yxz; normal = normal.yxz; }
    if (face % 3 == 2) { corner = corner.zyx; normal = normal.zyx; }
    vec3 world = corner * vec3(0.22, 1.0, 0.22) + vec3(box % 2 == 0 ? -1.3 : 1.3, 1.0, 4.0 + 1.8 * float(box / 2));
    albedo = 0.6 + 0.35 * cos(6.2831853 * (float(box / 2) / 6.0 + vec3(0.0, 0.33, 0.67)));
    if (box == 12) {
        world = corner * vec3(2.2, 0.05, 6.5) + vec3(0, -0.05, 8.0);
        albedo = vec3(0.78, 0.8, 0.82);
    }
    sun = normalize(vec3(-0.4, 0.7, -0.6));
    float sway = 0.3 * sin(float(frame % 62832u) * 0.02);
    vec3 view = world - vec3(sway + (gl_ViewIndex == 0 ? -0.35 : 0.35), 1.3, 0);
    vec2 lens = 1.7 * vec2(float(extent.y) / float(extent.x), -1.0);
    gl_Position = vec4(view.xy * lens, (view.z - 1.0) * 16.0 / 15.0, view.z);
}
