#version 450
// For passes with no colour attachment.
void main() {}
