// What makes lines hard to count: cleanups, exceptions, closures, templates, labels and braces.
#include <cstdlib>

static volatile int sink;

struct guard {
	guard()
	{
		sink = 1;
	}
	~guard()
	{
		sink = 2;
	}
};

struct implicit {
	guard member;
	int value = 3;
};

static guard global;

template <typename Number> static Number halve(Number value)
{
	if (value > 1000)
		return 0;
	return value / 2;
}

static int checked(int value)
{
	guard own;

	if (value == 2)
		throw 2;
	if (value > 100)
		throw 3.0;
	return value;
}

static void leave_early(int value)
{
	if (value >= 0)
		return;
	sink = value;
}

static int choose(int value)
{
	switch (value) {
	case 0:
	case 1:
		sink = 4;
		break;
	// Two labels share this code.
	case 7:
	case 2: {
		int own = sink;

		return own;
	}
	case 9:
		goto never;
	default:
		break;
	}
	goto done;
never:
	sink = 5;
done:
	return 0;
}

int unused(int value)
{
	return value + sink;
}

int main(int, char **arguments)
{
	int rounds = static_cast<int>(strtol(arguments[1], nullptr, 10)), i = 0;
	implicit object;
	auto add = [&](int value) {
		if (value > 50)
			sink = 6;
		object.value += value;
	};

	do {
		try {
			add(checked(i) + halve(i) + static_cast<int>(halve(1.0 * i)));
		} catch (int) {
			sink = 7;
		} catch (double) {
			sink = 8;
		}
		leave_early(choose(i));
	} while (++i < rounds);
	for (;;) {
		if (i-- == 0)
			break;
	}
}
