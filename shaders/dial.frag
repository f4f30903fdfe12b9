#version 450
// A dial that shows the first word of a uniform buffer, from 0 to 100.
layout(push_constant) uniform Push { uint value; uint work; uint frame; uint count; uvec2 extent; };
layout(binding = 0) uniform Settings { uint level; };
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    vec2 place = (uv - vec2(0.5, 0.82)) * vec2(extent) / (0.7 * float(extent.y));
    float reading = float(level % 101u) / 100.0, radius = length(place);
    float along = 0.5 + atan(place.x, -place.y) / 3.1415927;
    vec2 needle = -vec2(cos(reading * 3.1415927), sin(reading * 3.1415927));
    float off_needle = distance(place, needle * clamp(dot(place, needle), 0.0, 0.68));
    if (off_needle < 0.035 - 0.035 * radius || radius < 0.07) {
        color = vec4(0.95, 0.95, 0.95, 1.0);
    } else if (place.y < 0.0 && radius > 0.74 && radius < 1.0 && fract(along * 20.0) > 0.12) {
        vec3 lit = mix(vec3(0.2, 0.8, 0.6), vec3(1.0, 0.6, 0.15), along);
        color = vec4(along < reading ? lit : vec3(0.25, 0.27, 0.32), 1.0);
    } else {
        discard;
    }
}
