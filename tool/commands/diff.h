// `cudaguard diff [--tolerance=X] A B`: status 0 if the runs agree, 1 if they part, 2 on trouble.
#pragma once

int diff_recordings(char **arguments);
