#version 450
// Adds a glow around what is bright, from the mips of a smaller copy of the picture.
layout(binding = 0) uniform sampler2D picture;
layout(binding = 1) uniform sampler2D pyramid;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    vec3 glow = vec3(0.0);
    int mips = textureQueryLevels(pyramid);
    for (int mip = 0; mip < mips; mip++) {
        vec2 texel = 1.0 / vec2(textureSize(pyramid, mip));
        for (int i = 0; i < 4; i++) {
            vec3 tap = textureLod(pyramid, uv + texel * (vec2(i & 1, i >> 1) - 0.5) * 1.5, float(mip)).rgb;
            glow += tap * smoothstep(0.3, 1.0, max(tap.r, max(tap.g, tap.b)));
        }
    }
    color = vec4(1.0 - exp(-1.3 * texture(picture, uv).rgb - 0.3 * glow / float(mips)), 1.0);
}
