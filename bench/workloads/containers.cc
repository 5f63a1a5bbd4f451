// An inverted index in the standard containers, built, queried and torn down.
#include <cstdio>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

struct document {
	std::vector<std::string> words;
};

int main()
{
	std::mt19937 random(1);
	std::vector<std::shared_ptr<document>> documents;
	std::unordered_map<std::string, std::set<size_t>> index;
	std::map<size_t, std::string> by_count;

	for (size_t number = 0; number < 40000; number++) {
		auto text = documents.emplace_back(std::make_shared<document>());

		for (int i = 0; i < 25; i++)
			text->words.push_back("a-rather-long-word-" +
					      std::to_string(random() % 20000));
		for (const auto &word : text->words)
			index[word].insert(number);
	}
	for (auto [word, numbers] : index)
		by_count[numbers.size()] += word;
	std::printf("%zu\n", by_count.size());
}
