#version 450
// Shows a texture as a flag that waves against the sky.
layout(push_constant) uniform Push { uint value; uint work; uint frame; uint count; uvec2 extent; };
layout(binding = 0) uniform sampler2D cloth;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    vec2 size = vec2(textureSize(cloth, 0));
    vec2 place = (uv - 0.5) * vec2(extent) / (0.8 * float(extent.y)) * vec2(size.y / size.x, 1.0) + 0.5;
    float wave = place.x * 9.0 - float(frame % 62832u) * 0.05;
    place.y += 0.04 * place.x * sin(wave);
    vec3 sky = mix(vec3(0.25, 0.45, 0.7), vec3(0.7, 0.8, 0.88), uv.y);
    vec3 flag = textureLod(cloth, place, 0.0).rgb * (0.9 + 0.1 * cos(wave)) + 0.03 * (1.0 + cos(wave));
    color = vec4(place == clamp(place, 0.0, 1.0) ? flag : sky, 1.0);
}
