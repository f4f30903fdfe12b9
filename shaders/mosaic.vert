#version 450
// 48 x 27 beads of 3 vertices, each with the colour that it samples at its place.
layout(binding = 0) uniform sampler2D source;
layout(location = 0) out vec2 place;
layout(location = 1) flat out vec3 tint;

const vec2 CORNERS[3] = vec2[](vec2(-1.0, -1.74), vec2(-1.0, 1.74), vec2(2.0, 0.0));
const vec2 BEADS = vec2(48, 27);

void main() {
    int bead = gl_VertexIndex / 3;
    vec2 centre = (vec2(bead % 48, bead / 48) + 0.5) / BEADS;
    place = CORNERS[gl_VertexIndex % 3];
    tint = textureLod(source, centre, 0.0).rgb * 1.2 + 0.06;
    gl_Position = vec4(centre * 2.0 - 1.0 + place / BEADS, 0.5, 1.0);
}
