#include "analysis/interval.h"

#include <math.h>

struct pl_interval pl_interval_of_share(double share, double samples)
{
    const double z = 1.959964;
    if (samples <= 0)
        return (struct pl_interval){0, 1};
    share = fmin(fmax(share, 0), 1);
    double pull = z * z / samples;
    double centre = (share + pull / 2) / (1 + pull);
    double reach = z * sqrt(share * (1 - share) / samples + pull / samples / 4) / (1 + pull);
    /* At the ends, rounding must not leave the share itself outside. */
    return (struct pl_interval){share > 0 ? fmax(centre - reach, 0) : 0, share < 1 ? fmin(centre + reach, 1) : 1};
}
