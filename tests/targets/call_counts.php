<?php
// Xdebug writes an entry for every call, so the argument, a number of rounds, sets the size of its file.

function letters(int $number): int
{
    return strlen(str_repeat("x", $number % 50)) + abs(intdiv($number, 7));
}

function descend(int $depth): int
{
    return $depth ? descend($depth - 1) + 1 : letters($depth);
}

for ($round = 0; $round < (int)$argv[1]; $round++) {
    letters($round);
    descend(2);
}
