// Namespaces, overloads, templates, virtual and inlined methods, and exceptions.
#define NOINLINE __attribute__((noinline))

static volatile unsigned sink;

namespace shapes
{

template <typename T> inline __attribute__((always_inline)) T squared(T x)
{
	sink = static_cast<unsigned>(x);
	return x * x;
}

struct Shape {
	virtual unsigned area(unsigned scale) const = 0;
};

struct Square : Shape {
	NOINLINE unsigned area(unsigned scale) const override
	{
		return squared(scale) + sink;
	}
};

struct Circle : Shape {
	NOINLINE unsigned area(unsigned scale) const override
	{
		return 3 * static_cast<unsigned>(squared<long>(scale + sink));
	}
};

NOINLINE unsigned measure(const Shape &shape, unsigned scale)
{
	return shape.area(scale) + 1;
}

NOINLINE unsigned measure(unsigned scale)
{
	if (scale % 50 == 49)
		throw scale;
	return scale + sink;
}

NOINLINE unsigned attempt(unsigned scale)
{
	return measure(scale) + 2;
}

NOINLINE void recover()
{
	sink = 0;
}

} // namespace shapes

int main()
{
	static const shapes::Square square;
	static const shapes::Circle circle;
	static const shapes::Shape *volatile all[] = { &square, &circle, &square };

	for (unsigned i = 0; i < 200; i++) {
		try {
			sink = shapes::measure(*all[i % 3], i) + shapes::attempt(i);
		} catch (unsigned) {
			shapes::recover();
		}
	}
	return 0;
}
