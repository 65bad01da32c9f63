// `cudaguard hunt`: runs a program several times, changing one thing each time, to find out why its
// results are wrong.
#pragma once

// Returns the first run's status, or the error status if a later one found an error.
int hunt(char **program, const char *settings);
