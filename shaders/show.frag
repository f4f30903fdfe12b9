#version 450
// Shows a picture as large as it fits, in its own proportions.
layout(push_constant) uniform Push { uint value; uint work; uint frame; uint count; uvec2 extent; };
layout(binding = 0) uniform sampler2D picture;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    vec2 scale = vec2(extent) / vec2(textureSize(picture, 0));
    vec2 at = (uv - 0.5) * scale / min(scale.x, scale.y);
    vec3 seen = textureLod(picture, at + 0.5, 0.0).rgb;
    color = vec4(max(abs(at.x), abs(at.y)) > 0.5 ? vec3(0.0) : seen, 1.0);
}
