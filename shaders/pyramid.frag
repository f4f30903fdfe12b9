#version 450
// Shows the mips of a square texture side by side, each half as large as the one before.
layout(push_constant) uniform Push { uint value; uint work; uint frame; uint count; uvec2 extent; };
layout(binding = 0) uniform sampler2D pyramid;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    float side = 0.47 * float(extent.x);
    vec2 place = (uv - vec2(0.03, 0.5)) * vec2(extent) / side;
    for (int mip = 0; mip < textureQueryLevels(pyramid); mip++, place *= 2.0) {
        if (place.x >= 0.0 && place.x < 1.0 && abs(place.y) < 0.5) {
            color = texelFetch(pyramid, ivec2((place + vec2(0.0, 0.5)) * vec2(textureSize(pyramid, mip))), mip);
            return;
        }
        place.x -= 1.04;
    }
    discard;
}
