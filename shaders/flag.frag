#version 450
// Shows a texture as a waving flag.
layout(push_constant) uniform Push { uint value; uint work; uint frame; uint count; uvec2 extent; };
layout(binding = 0) uniform sampler2D cloth;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    vec2 size = vec2(textureSize(cloth, 0));
    vec2 place = (uv - 0.5) * vec2(extent) / (0.8 * float(extent.y)) * vec2(size.y / size.x, 1.0) + 0.5;
    float wave = place.x * 9.0 - float(frame % 62832u) * 0.05;
    place.y += 0.04 * place.x * sin(wave);
    if (place != clamp(place, 0.0, 1.0)) discard;
    color = vec4(textureLod(cloth, place, 0.0).rgb * (0.88 + 0.12 * cos(wave)), 1.0);
}
