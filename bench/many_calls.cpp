// Unoptimised, the standard library makes hundreds of millions of small calls here, along hundreds of edges.
#include <algorithm>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

int main()
{
    std::map<std::string, std::vector<unsigned>> groups;
    for (unsigned i = 0, value = 1; i < 600000; i++) {
        value = value * 1664525 + 1013904223;
        groups[std::to_string(value >> 20)].push_back(value % 1000);
    }
    unsigned sum = 0;
    for (auto &group : groups) {
        std::sort(group.second.begin(), group.second.end());
        sum += group.second[group.second.size() / 2];
    }
    std::printf("%u\n", sum);
}
