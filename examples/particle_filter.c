/* Flies a plane of its own, and has the shipped filter find it, with no graphjit in the process:
 *
 *   python particle_filter.py libfilter.so
 *   gcc particle_filter.c -I. -L. -lfilter -lm -Wl,-rpath,'$ORIGIN' && ./a.out
 */

#include "filter.h"

#include <math.h>
#include <stdio.h>

static double ground(double x) { return 2 * sin(0.31 * x) + sin(0.73 * x) + sin(0.057 * x); }

int main(void) {
  double x = 70;
  float mean, interval[2];
  gj_instance *filter;
  gj_status status = filter_create(&filter, NULL);
  for (int step = 0; step < 100 && status == GJ_OK; ++step) {
    x += 1.05; /* A tailwind, of which the filter knows nothing. */
    status = filter_update(filter, (float)ground(x), &mean, interval);
  }
  if (status != GJ_OK) {
    fprintf(stderr, "%s\n", filter_error());
    return 1;
  }
  printf("at %.2f, found at %.2f, between %.2f and %.2f\n", x, mean, interval[0], interval[1]);
  filter_destroy(filter);
  return interval[0] < x && x < interval[1] && interval[1] - interval[0] < 3 ? 0 : 1;
}
