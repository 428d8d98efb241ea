#[tt_kernel::program]
mod example {
    use tt_kernel::prelude::*;

    #[device]
    struct Ticket(u32);

    #[reader]
    fn read(n: u32) {
        let mut tickets = [Ticket(n)];
        let spend = move || {
            let [ticket] = tickets;
            ticket.0
        };
        tickets = [Ticket(0)];
        dprint!("{} {}", spend(), tickets[0].0);
    }
}
