#version 450
// Writes the four glyphs of a 2 x 2 atlas in a row, as letters that bob on a dark ground.
layout(push_constant) uniform Push { uint value; uint work; uint frame; uint count; uvec2 extent; };
layout(binding = 0) uniform sampler2D atlas;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    vec2 place = (uv - 0.5) * vec2(extent) / (0.22 * float(extent.x)) + vec2(2.0, 0.5);
    float glyph = floor(place.x);
    vec2 inside = vec2(fract(place.x), place.y + 0.1 * sin(1.7 * glyph + float(frame % 62832u) * 0.05));
    bool shown = glyph >= 0.0 && glyph < 4.0 && inside == clamp(inside, 0.0, 1.0);
    vec2 cell = vec2(mod(glyph, 2.0), floor(glyph / 2.0));
    float ink = shown ? textureLod(atlas, (cell + inside) / 2.0, 0.0).r : 0.0;
    vec3 ground = mix(vec3(0.07, 0.1, 0.2), vec3(0.16, 0.25, 0.4), uv.y);
    color = vec4(mix(ground, mix(vec3(1.0, 0.85, 0.3), vec3(0.95, 0.45, 0.2), inside.y), ink), 1.0);
}
