// Leaks containers in the functions called lose_*, and keeps others.
#include <cstdio>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

struct Peer {
	std::shared_ptr<Peer> other;
	std::string name = std::string(40, 'p');
};

struct Left {
	virtual ~Left() = default;
};

struct Right {
	virtual ~Right() = default;
};

struct Both : Left, Right {
	std::vector<int> numbers = std::vector<int>(9);
};

struct Shelf {
	std::map<int, std::string> ordered;
	std::unordered_map<std::string, std::vector<int>> hashed;
	std::list<std::unique_ptr<long>> listed;
	std::deque<double> queued;

	__attribute__((noipa)) Shelf()
	{
		for (int i = 0; i < 30; i++) {
			ordered[i] = std::string(20 + i, 'o');
			hashed[ordered[i]].resize(i);
			listed.push_back(std::make_unique<long>(i));
			queued.insert(queued.end(), 10, i);
		}
	}
};

Shelf *volatile kept_shelf;
Right *volatile kept_by_its_middle;
std::string *volatile kept_array;

__attribute__((noipa)) static void lose_shelf()
{
	new Shelf;
}

__attribute__((noipa)) static void lose_peers()
{
	auto first = std::make_shared<Peer>(), second = std::make_shared<Peer>();

	first->other = second;
	second->other = first;
}

int main()
{
	kept_shelf = new Shelf;
	kept_by_its_middle = new Both;
	kept_array = new std::string[3]{ std::string(30, 'a') };
	try {
		throw std::runtime_error("an exception is freed once it is caught");
	} catch (const std::exception &) {
		lose_shelf();
	}
	std::thread(lose_peers).join();
	std::puts("ok");
}
