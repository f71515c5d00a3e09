/* How sure a share is. */
#pragma once

struct pl_interval {
    double low, high;
};

/* The 95% Wilson score interval of a share, in 0..1, that was seen in `samples` independent samples. */
struct pl_interval pl_interval_of_share(double share, double samples);
