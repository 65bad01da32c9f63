// `cudaguard report`: merges the JSON Lines of a job's processes, and judges the job as a whole.
#pragma once

// Returns the error status if there is an error, 1 if the picture is incomplete, and 2 for bad input.
int merge_reports(char **arguments);
