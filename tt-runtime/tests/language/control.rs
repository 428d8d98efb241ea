//! Branches, loops and the order of evaluation.

const SEVEN: u8 = 7;

same_as_rust!(branches(a: u8, b: i8) {
    if a > 7 { 1 } else if b < 0 { 2 } else { 3 };
    match a { 0 => 10, 1 | 2 => 20, SEVEN => 30, 3..=8 => 40, 9..128 => 50, 254.. => 60, other => other };
    match b { i8::MIN..-3 => 0, -3 => 1, ..=0 => 2, n if n as u8 == a => 3, _ => 4 };
    match (a, b) { (0, _) | (_, 0) => 0, (1, n) => n, (n, -1) if n > 7 => 5, _ => 6 };
    match (a > 2, b > 2) { (true, true) => b'x', (true, false) => 1, (false, _) => 2 };
    match [a, 1] { [1, 1] => 1, [x, y] => x / 2 + y };
    match Core::new(a as u32, 2) { Core { x: 0, y } => y, Core { x, y: _ } => x };
    { let mut n = 0; match a { _ if { n += 1; b > 0 } => {} _ if { n += 10; b < 0 } => {} _ => n += 100 } n };
    { let mut x = a; match x { 1 => x = 2, 2 => x = 3, _ => {} } x };
    match a { 0 => unreachable!(), 1 => panic!("one"), _ => 1 };
    if b == 0 { 0 } else { 100 / b };
    b != 0 && 100 / b > 3;
    b == 0 || 100 % b == 0;
});

same_as_rust!(ranges(a: u8, b: u8) {
    { let mut h = 0; for i in a..b { h = mix(h, i as u32); } h };
    { let mut h = 0; for i in a..=b { h = mix(h, i as u32); } h };
    { let mut h = 0; for i in (a..b).rev() { h = mix(h, i as u32); } h };
    { let mut h = 0; for i in (a..=b).rev().step_by(7) { h = mix(h, i as u32); } h };
    { let mut h = 0; for i in (a..b).step_by(100) { h = mix(h, i as u32); } h };
    { let mut h = 0; for i in (3..a).step_by(b as usize).rev() { h = mix(h, i as u32); } h };
    { let mut h = 0; for (n, i) in (a..b).step_by(9).enumerate() { h = mix(mix(h, n as u32), i as u32); } h };
    { let mut h = 0; for (n, i) in (a..b).enumerate().rev().step_by(5) { h = mix(mix(h, n as u32), i as u32); } h };
    { let mut h = 0; for i in a as i8..b as i8 { h = mix(h, i as u32); } h };
    { let mut h = 0; for i in (a as i8..=b as i8).step_by(50) { h = mix(h, i as u32); } h };
    { let mut h = 0; for i in (u32::MAX - a as u32..u32::MAX).step_by(100) { h = mix(h, i); } h };
    { let mut h = 0; for i in (u64::MAX - b as u64..=u64::MAX).step_by(60) { h = mix(h, i as u32); } h };
    { let (mut end, mut n) = (b, 0); for _ in a..end { end = 0; n += 1; } (end, n) };
    { let mut h = 0; for mut i in 0..a / 8 { i += 3; h = mix(h, i as u32); } h };
    { let range = a..b; let mut n = 0; for _ in range.clone() { n += 1; } (n, range.start, range.end, range.len()) };
    ((a..b).contains(&7), (a..=b).contains(&7), (a..).contains(&b), (..a).contains(&b), (a..b).is_empty());
} with {
    fn mix(hash: u32, item: u32) -> u32 { hash.wrapping_mul(31).wrapping_add(item) ^ 1 }
});

same_as_rust!(spans_and_cores(a: u8, b: u8) {
    { let s = span(a, b); (s.start, s.end, s.len(), s.is_empty(), s.contains(7)) };
    { let (s, mut n) = (span(a, b), 0); for i in s { n += i; } for i in s.step_by(3) { n ^= i; } n };
    { let mut n = 0; for i in span(a, b).rev() { n = n / 2 + i; } n };
    { let mut n = 0; for (i, j) in span(a, b).into_iter().enumerate() { n += i as u32 * j; } n };
    { let mut n = 0; for i in span(0, a).step_by(b as u32) { n += i; } n };
    { let c = Cores::new(1..a as u32, 2..b as u32); (c.width(), c.height(), c.len(), c.is_empty(), c.x.end) };
    Cores::grid(a as u32, b as u32).contains(Core::new(1, 7));
    (Cores::row(a as u32, 0..3).y.end, Cores::column(2, 1..b as u32).len(), Cores::from(Core::new(4, 5)).x.start);
    (Core::new(a as u32, 1) == Core { x: 2, y: b as u32 }, span(a, b) != Span::from(1..7));
    { let mut core = Core { y: 1, x: a as u32 }; core.y += 2; let Core { x, y } = core; (x, y) };
} with {
    fn span(start: u8, end: u8) -> Span { Span::new(start as u32, end as u32) }
});

same_as_rust!(loops_and_labels(a: u8, b: u8) {
    { let (mut x, mut y) = (a, b); while y != 0 { (x, y) = (y, x % y); } x };
    { let mut n = a as u32 + 1; let mut steps = 0; loop { if n == 1 { break steps; } n /= 2; steps += 1; } };
    { let mut n = 0; for i in 0..a { if i % 3 == 0 { continue; } if i > b { break; } n += 1; } n };
    { let (mut i, mut n) = (0, 0); while { i += 1; i < a / 4 } { if i % 2 == 0 { continue; } n += 1; } (i, n) };
    {
        let mut n = 0;
        'rows: for i in 0..a.min(9) {
            for j in 0..b.min(9) {
                if j > i { continue 'rows; }
                if i * j == 12 { break 'rows; }
                n += 1;
            }
            n += 100;
        }
        n
    };
    'found: { for i in 0..a { if i as u32 * 3 > b as u32 { break 'found (i, true); } } (0, false) };
    { let mut i = 0u32; 'outer: loop { loop { i += 50; if i > a as u32 { break 'outer [i, 1]; } if i > b as u32 { break; } } i += 1; } };
    { let mut n = 0; 'outer: while n < 9 { n += 1; for _ in 0..3 { if a > b { continue 'outer; } n += 5; } } n };
    { let mut total = 0; for i in 0..4 { let mut fresh = [0; 2]; fresh[i % 2] += 1; total += fresh[0] + fresh[1]; } total };
    1 + 'value: { 10 + if a > b { break 'value 5 } else { 7 } };
    first_factor(a, b);
    { let mut n = 0; for i in 0..3 { n += first_factor(a, i) as u32; } n };
    { let mut x = a; halve_unless(&mut x, b > 2); x };
} with {
    fn first_factor(n: u8, from: u8) -> u8 {
        if n < 2 { return n; }
        for factor in from.max(2)..n {
            if n % factor == 0 { return factor; }
        }
        0
    }
    fn halve_unless(x: &mut u8, keep: bool) {
        if keep { return; }
        *x /= 2;
    }
});

same_as_rust!(order_of_evaluation(a: u8, b: bool) {
    { let mut x = a as u32; x + { x = 5; x } * x };
    { let mut x = a as u32; (x, next(&mut x), x, next(&mut x)) };
    { let mut x = a as u32; [next(&mut x), x, next(&mut x)] };
    { let mut x = a as u32; digits(x, next(&mut x), x) };
    { let mut x = a as u32; x += { x = 1000; 1 }; x };
    { let mut x = a as u32; x.min(next(&mut x)) };
    { let mut x = a as u32; let c = Core { y: next(&mut x), x: next(&mut x) }; (c.x, c.y) };
    { let (mut i, mut items) = (0, [0; 3]); items[next(&mut i) as usize] = next(&mut i); items };
    { let (mut i, mut items) = (0, [10, 20, 30]); items[next(&mut i) as usize] += next(&mut i); (items, i) };
    { let (mut i, grid) = (0, [[1, 2], [3, 4]]); grid[i][{ i = 1; i }] };
    { let (mut i, mut grid) = (0, [[1, 2], [3, 4]]); grid[i as usize][next(&mut i) as usize] = 9; grid };
    { let (mut i, mut items) = (0, [1, 2, 3]); items.swap(next(&mut i) as usize, next(&mut i) as usize); items };
    { let mut x = 0; (b && next(&mut x) > 0, b || next(&mut x) > 0, x) };
    { let mut x = 0; let both = b & (next(&mut x) > 0); (both, x) };
    { let mut x = 1; let mut n = 0; for i in x..next(&mut x) + 3 { n += i; } n };
    { let mut x = 0; let all = [next(&mut x); 3]; (all, x) };
    { let mut x = a; let before = x; x = 9; (before, x) };
    { let mut x = a as u32; let sum = x + 1; x = 0; sum + x };
    { let mut x = a as u32; (if b { x } else { 0 }) + next(&mut x) };
    { let mut x = a as u32; x == next(&mut x) };
    { let mut pair = (a, 1); pair = (pair.1, pair.0); pair };
    { let mut items = [a, 1, 2]; items = [items[2], items[0], items[1]]; items };
    { let unused = a + 1; 0 };
    { _ = 1 / a; let _ = [1, 2][a as usize]; 0 };
    (a - 1) * 0;
} with {
    fn next(x: &mut u32) -> u32 { *x += 1; *x }
    fn digits(x: u32, y: u32, z: u32) -> u32 { 1_000_000 * x + 1000 * y + z }
});
