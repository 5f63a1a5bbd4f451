/* Deeply inlined library code. */
#include <algorithm>
#include <map>
#include <string>
#include <vector>

int main(int argc, char **argv)
{
	std::vector<std::string> words(argv, argv + argc);
	std::map<std::string, int> counts;

	std::sort(words.begin(), words.end(),
		  [](const auto &left, const auto &right) { return left.size() < right.size(); });
	for (const auto &word : words)
		counts[word]++;
	return counts.size();
}
