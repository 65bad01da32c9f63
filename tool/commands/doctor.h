// `cudaguard doctor PROGRAM [FILE:LINE]`: whether a program can run and be debugged here.
#pragma once

// Returns 0, or 1 if the program cannot run on a GPU here or no debugger can stop at the line, or 2 if
// the arguments are wrong.
int doctor(char **arguments);
