/* Student's t distribution. Its degrees of freedom needn't be whole. */
#pragma once

/* The chance of a value at least this far from 0, on either side. */
double pl_student_tails(double t, double freedom);

/* The distance from 0 beyond which `tails` of the values lie. */
double pl_student_reach(double tails, double freedom);
