//! Variables, tuples, arrays and references.

same_as_rust!(variables(a: u8, b: bool) {
    { let x = a; let x = x as u32 + 300; { let x = 0; } x };
    { let mut x = 1; { let mut x = x; x += 1; } if b { let x = 5; } else { x = 7; } x };
    { let x; if b { x = a; } else { x = 3; } x };
    { let (x, (mut y, _), [z, w]) = (a, (2u8, 3), [4, 5]); y ^= x; (x, y, z, w) };
    { let (mut x, mut y) = (a, 1); (x, y) = (y, x); (_, y) = (0, y / 2); (x, y) };
    { let r#type = a; r#type };
    { let unit = (); (unit, (a,)) };
});

same_as_rust!(tuples_and_arrays(a: u8, b: u8) {
    [10, 20, 30][a as usize];
    { let mut items = [0u8; 8]; items[a as usize] = b; items };
    { let mut grid = [[0u8; 3]; 2]; grid[a as usize][b as usize] = 9; grid[1][2] += 1; grid };
    { let mut grid = [[1, 2], [3, 4], [5, 6]]; grid[a as usize % 3] = grid[b as usize % 3]; grid };
    { let mut pairs = [(1u8, 0.5f32), (2, 1.5)]; pairs[a as usize % 2].1 *= b as f32; pairs };
    { let mut nested = (a, ([b, 2], false)); nested.1.0[a as usize % 2] = 7; nested.1.1 = true; nested };
    { let original = [a, b]; let mut copy = original; copy[0] = 99; (original, copy) };
    { let mut items = [1usize, 2, 0]; items[items[a as usize % 3]] = 5; items };
    if a > b { [a, 0] } else { [0, b] };
    ((a, 1) == (b, 1), [a, b] != [b, a], [[a]; 2] == [[b]; 2]);
    ((a, b) < (b, 2), (a, b) >= (2, 2), [a, 1] <= [b, 1], [a, b] > [7, 1]);
    { let mut sum = 0u32; for item in [a, b, 3] { sum = 2 * sum + item as u32; } sum };
    { let (items, mut sum) = ([a, b, 3], 0); for (i, &item) in items.iter().enumerate().rev() { sum += i * item as usize; } sum };
    { let mut items = [a, b]; for item in &mut items { *item /= 2; } for item in items.iter_mut() { *item += 1; } items };
    { let (mut items, mut sum) = ([1, 2, 3], 0); for item in items { items[2] = 50; sum += item; } (sum, items) };
    { let mut sum = 0u32; for (x, y) in [(a, 1), (b, 2)] { sum += x as u32 * y; } sum };
    { let empty = [0u8; 0]; let mut n = 0; for _ in empty { n += 1; } (n, empty.len(), empty.is_empty(), [a; 5].len()) };
    { let mut items = [a, b, 3]; items.swap(a as usize % 3, b as usize); items };
    ([1, 2, 7].contains(&a), [(a, 1), (2, b)].contains(&(2, 1)));
    {
        let mut items = [a, 9, b, 4, 200];
        for end in (1..items.len()).rev() {
            for i in 0..end {
                if items[i] > items[i + 1] { (items[i], items[i + 1]) = (items[i + 1], items[i]); }
            }
        }
        items
    };
});

same_as_rust!(references(a: u8, b: bool) {
    { let mut x = a; let r = &mut x; *r /= 2; x };
    { let (mut x, mut y) = (a, 1); let r = if b { &mut x } else { &mut y }; *r = 50; (x, y) };
    { let (x, y) = (a, 1); let r = match a { 0 | 1 => &y, _ => &x }; *r / 2 + r / 2 };
    { let (mut items, mut i) = ([1, 2, 3], a as usize % 3); let r = &mut items[i]; i = 0; *r = 9; (items, i) };
    { let (mut x, mut y) = ([1, 2], [3, 4]); let r = if b { &mut x } else { &mut y }; r[a as usize % 2] = 0; (x, y) };
    { let mut pair = (a, 2); let (x, y) = &mut pair; *y = *x; *x = 0; pair };
    { let (x, y) = (a, 7); (&x == &y, &x < &y, *(&x).min(&y), *&*&x) };
    { let (mut x, mut y) = (a, 2); *larger(&mut x, &mut y) = 0; (x, y) };
    { let mut items = [1, 2, 3]; *nth(&mut items, a as usize) += 5; items };
    { let x = a; by_value(x); x };
    { let mut items = [1, 2, 3]; let r = &mut *nth(&mut items, 1); *r = a; items };
    { let mut items = [1, 2, 3]; let r = &mut same(&mut items)[2]; *r = a; items };
    { let mut items = [1, 2, 3]; for item in same(&mut items).iter_mut() { *item = a; } items };
    { let (mut x, mut y) = ((1, 2), (3, 4)); let r = &mut (if b { &mut x } else { &mut y }).1; *r = a; (x, y) };
    { let x = a; let r = &mut (x, 1).0; *r = 0; x };
    total(&[a, 2, 3]);
} with {
    fn same(items: &mut [u8; 3]) -> &mut [u8; 3] { items }
    fn larger<'a>(x: &'a mut u8, y: &'a mut u8) -> &'a mut u8 { if *x > *y { x } else { y } }
    fn nth(items: &mut [u8; 3], index: usize) -> &mut u8 { &mut items[index] }
    fn by_value(mut x: u8) { x = 0; }
    fn total(items: &[u8]) -> u32 { let mut sum = 0; for i in 0..items.len() { sum += items[i] as u32; } sum }
});

same_as_rust!(swap_and_replace(a: u8, b: bool) {
    { let (mut x, mut y) = (a, 1); if b { mem::swap(&mut x, &mut y); } (x, y) };
    { let (mut x, mut y) = ([a, 1], [2, 3]); for _ in 0..a % 4 { std::mem::swap(&mut x, &mut y); } (x, y) };
    { let (mut items, mut i) = ([2usize, 0, 1], a as usize % 3); mem::swap(&mut items[i], &mut i); (items, i) };
    { let mut pair = (a, 3); mem::swap(&mut pair.0, &mut pair.1); pair };
    { let mut x = a; (mem::replace(&mut x, 5), x) };
    { let mut x = (a, b); let next = (x.0 / 2, !x.1); (mem::replace(&mut x, next), x) };
});
