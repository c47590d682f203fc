//! Loops, matches, generics, closures, trait objects, macros and futures.
use std::future::Future;
use std::hint::black_box;
use std::task::{Context, Poll, Waker};

macro_rules! count_if {
    ($condition:expr, $counter:ident) => {
        if $condition {
            $counter = black_box($counter + 1);
        }
    };
}

trait Step {
    fn apply(&self, value: u32) -> u32;
}

struct Usual;
struct Rare;

impl Step for Usual {
    fn apply(&self, value: u32) -> u32 {
        if value % 4 == 0 {
            return black_box(value);
        }
        value + 1
    }
}

impl Step for Rare {
    fn apply(&self, value: u32) -> u32 {
        value / black_box(3)
    }
}

#[inline(never)]
fn trait_objects(values: &[u32]) -> u32 {
    let steps: [&dyn Step; 2] = black_box([&Usual, &Rare]);
    let mut total = 0u32;
    for &value in values {
        total = total.wrapping_add(steps[usize::from(value % 16 == 0)].apply(value));
    }
    total
}

#[inline(never)]
fn digits(mut value: u32) -> u32 {
    let mut sum = 0;
    while value != 0 {
        sum += value % 10;
        value /= 10;
    }
    sum
}

#[inline(never)]
fn matches(value: u32) -> u32 {
    match value % 8 {
        0..=2 => black_box(value),
        3 if value % 5 == 0 => black_box(1) + 7,
        4 => digits(value),
        _ => 0,
    }
}

#[inline(never)]
fn multiples<const MODULUS: u32>(values: &[u32]) -> u32 {
    let mut found = 0;
    for value in values {
        count_if!(value % MODULUS == 0, found);
    }
    found
}

#[inline(never)]
fn closures(values: &[u32]) -> u32 {
    values
        .iter()
        .filter(|value| *value % 8 != 0)
        .map(|value| black_box(value >> 3))
        .fold(0, |total, value| total ^ value)
}

struct Pause(bool);

impl Future for Pause {
    type Output = ();

    fn poll(mut self: std::pin::Pin<&mut Self>, _: &mut Context) -> Poll<()> {
        if std::mem::replace(&mut self.0, true) {
            return Poll::Ready(());
        }
        Poll::Pending
    }
}

async fn odd_values(values: &[u32]) {
    for value in values {
        if value % 2 == 1 {
            Pause(black_box(false)).await;
        }
    }
}

#[inline(never)]
fn futures(values: &[u32]) -> u32 {
    let mut future: std::pin::Pin<Box<dyn Future<Output = ()>>> =
        black_box(Box::pin(odd_values(values)));
    let mut polls = 0;
    while future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
        polls += 1;
    }
    polls
}

fn main() {
    let mut state = 1u32;
    let values: Vec<u32> = (0..400)
        .map(|_| {
            state = state.wrapping_mul(1103515245).wrapping_add(12345);
            state >> 12
        })
        .collect();
    let mut total = 0;
    for _ in 0..20 {
        let values = black_box(&values[..]);
        total ^= trait_objects(values) ^ closures(values) ^ futures(values);
        total ^= multiples::<2>(values) ^ multiples::<13>(values);
        for &value in values {
            total ^= matches(value);
        }
    }
    println!("{total}");
}
