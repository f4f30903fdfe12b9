#version 450
// One petal for each draw call, set out on the golden angle.
layout(push_constant) uniform Push { uint value; uint work; uint frame; uint count; uvec2 extent; };
layout(location = 0) out vec2 place;
layout(location = 1) flat out vec3 tint;

const vec2 CORNERS[3] = vec2[](vec2(-1.0, -1.74), vec2(-1.0, 1.74), vec2(2.0, 0.0));

void main() {
    float index = float(count - 1u - uint(gl_InstanceIndex));
    float along = sqrt((index + 0.5) / float(count));
    float time = float(frame % 62832u) * 0.01;
    float angle = index * 2.3999632 + time * 0.5;
    float size = (0.03 + 0.055 * along) * (1.0 + 0.15 * sin(time * 4.0 - along * 9.0));
    vec2 outward = vec2(cos(angle), sin(angle));
    place = CORNERS[gl_VertexIndex % 3];
    vec2 corner = outward * (along * 0.86 + place.x * size) + vec2(-outward.y, outward.x) * place.y * size * 0.6;
    gl_Position = vec4(corner * float(min(extent.x, extent.y)) / vec2(extent), 0.5, 1.0);
    tint = 0.58 + 0.42 * cos(6.2831853 * (0.55 * along + vec3(0.0, 0.16, 0.42)) - 0.5);
}
