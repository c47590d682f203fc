// Templates, closures, virtual calls, exceptions and coroutines.
#include "features.h"

#include <algorithm>
#include <coroutine>
#include <cstdio>

struct Step {
	virtual unsigned apply(unsigned value) const = 0;
};

struct Usual : Step {
	unsigned apply(unsigned value) const override
	{
		if (value % 4 == 0)
			sink = value;
		return value + 1;
	}
};

struct Rare : Step {
	unsigned apply(unsigned value) const override
	{
		return value * sink;
	}
};

static const Usual usual;
static const Rare rare;
const Step *steps[] = { &usual, &rare };

KEEP unsigned virtual_calls(unsigned count)
{
	unsigned total = 0;

	for (unsigned i = 0; i < count; i++)
		total += steps[values[i] % 16 == 0]->apply(values[i]);
	return total;
}

template <unsigned Modulus> KEEP unsigned multiples(unsigned count)
{
	unsigned found = 0;

	for (unsigned i = 0; i < count; i++)
		if (values[i] % Modulus == 0)
			sink = found++;
	return found;
}

template <typename Action> static void each(unsigned count, Action action)
{
	for (unsigned i = 0; i < count; i++)
		action(values[i]);
}

KEEP unsigned closures(unsigned count)
{
	unsigned total = 0;

	each(count, [&](unsigned value) {
		if (value % 8 == 0)
			sink = total;
		total += value;
	});
	each(count / 2, [](unsigned value) {
		if (value % 8 != 0)
			sink = value;
	});
	return total;
}

KEEP unsigned library_templates(unsigned count)
{
	std::copy(values, values + count, results);
	std::sort(results, results + count,
		  [](unsigned a, unsigned b) { return a % 999 < b % 999; });
	return results[count / 2] % 999;
}

namespace
{
struct Guard {
	unsigned value;

	explicit Guard(unsigned own) : value(own)
	{
		if (own % 2)
			sink = own;
	}

	~Guard()
	{
		if (value % 8 == 0)
			sink = value;
	}
};

KEEP unsigned may_throw(unsigned value, unsigned index)
{
	Guard guard(value);

	if (index == 77)
		throw value;
	return value / 2;
}
} // namespace

KEEP unsigned exceptions(unsigned count)
{
	unsigned total = 0;

	for (unsigned i = 0; i < count; i++) {
		try {
			total += may_throw(values[i], i);
		} catch (unsigned value) {
			total ^= value;
		}
	}
	return total;
}

struct Generator {
	struct promise_type {
		unsigned value;

		Generator get_return_object()
		{
			return { std::coroutine_handle<promise_type>::from_promise(*this) };
		}
		std::suspend_always initial_suspend()
		{
			return {};
		}
		std::suspend_always final_suspend() noexcept
		{
			return {};
		}
		std::suspend_always yield_value(unsigned own)
		{
			value = own;
			return {};
		}
		void return_void()
		{
		}
		void unhandled_exception()
		{
		}
	};
	std::coroutine_handle<promise_type> handle;
};

KEEP Generator odd_values(unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		if (values[i] % 2 == 0)
			continue;
		sink = i;
		co_yield values[i];
	}
}

KEEP unsigned coroutines(unsigned count)
{
	Generator generator = odd_values(count);
	unsigned total = 0;

	for (generator.handle.resume(); !generator.handle.done(); generator.handle.resume())
		total += generator.handle.promise().value;
	generator.handle.destroy();
	return total;
}

int main(int arguments, char **)
{
	unsigned state = 1, total = 0, count = 399 + arguments;

	for (unsigned &value : values)
		value = (state = state * 1103515245 + 12345) >> 12;
	for (int round = 0; round < 20; round++) {
		total += run_loops(count) + run_branches(count);
		total += virtual_calls(count) + closures(count) + library_templates(count / 4);
		total += multiples<2>(count) + multiples<13>(count / 2);
		total += exceptions(count / 2) + coroutines(count / 2);
	}
	std::printf("%u\n", total);
}
