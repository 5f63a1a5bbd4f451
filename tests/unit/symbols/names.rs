extern "C" {
    fn probe(label: *const u8);
}

struct Cart;

impl Cart {
    #[inline(always)]
    fn add(&self) {
        unsafe { probe(b"inlined\0".as_ptr()) }
    }
}

#[inline(never)]
fn visit() {
    Cart.add();
    unsafe { std::ptr::read_volatile(&0) };
}

fn main() {
    let first = || unsafe { probe(b"first\0".as_ptr()) };
    let second = || unsafe { probe(b"second\0".as_ptr()) };

    visit();
    first();
    second();
}
