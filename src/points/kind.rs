//! The kinds of ledger entry. A new kind is one more line in the table below.

/// The column of the `liability` report in which an entry's points count. A negative part of a flow, such as
/// redeemed points that are given back, counts in the same column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Issued,
    Redeemed,
    Lapsed,
    Revoked,
    /// The points stay within the program, so the report leaves the entry out.
    Internal,
}

impl Flow {
    /// The name by which the query of `liability` knows the flow.
    pub fn name(self) -> &'static str {
        match self {
            Self::Issued => "issued",
            Self::Redeemed => "redeemed",
            Self::Lapsed => "lapsed",
            Self::Revoked => "revoked",
            Self::Internal => "internal",
        }
    }
}

/// The flows of one kind of entry, which differ only if the kind can both add points and take them.
#[derive(Clone, Copy, Debug)]
pub struct Flows {
    /// The flow of an entry whose `points` are above zero.
    pub credit: Flow,
    /// The flow of any other entry.
    pub debit: Flow,
}

const fn always(flow: Flow) -> Flows {
    Flows { credit: flow, debit: flow }
}

/// Makes the enum and its list from one table, so that no kind can lack a name, a flow or a place in `ALL`.
macro_rules! entry_kinds {
    ($($(#[$comment:meta])* $kind:ident = $name:literal, $flows:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum EntryKind {
            $($(#[$comment])* $kind,)*
        }

        impl EntryKind {
            pub const ALL: &[Self] = &[$(Self::$kind),*];

            /// The name that is stored, and that the `ledger` view shows.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => $name,)*
                }
            }

            pub fn flows(self) -> Flows {
                match self {
                    $(Self::$kind => $flows,)*
                }
            }
        }
    };
}

// The `ledger` view shows an entry's `parent` as its `order_id` if the kind's name starts with `order_`.
entry_kinds! {
    Buy = "buy", always(Flow::Issued);
    PurchaseRefund = "purchase_refund", always(Flow::Revoked);
    /// A forced refund of a purchase, which can leave the member in debt.
    Chargeback = "chargeback", always(Flow::Revoked);
    Earn = "earn", always(Flow::Issued);
    Redeem = "redeem", always(Flow::Redeemed);
    /// A credit undoes a redemption, and a debit undoes an earning.
    Reverse = "reverse", Flows { credit: Flow::Redeemed, debit: Flow::Revoked };
    TransferOut = "transfer_out", always(Flow::Internal);
    TransferIn = "transfer_in", always(Flow::Internal);
    Hold = "hold", always(Flow::Internal);
    Capture = "capture", always(Flow::Redeemed);
    Release = "release", always(Flow::Internal);
    Adjust = "adjust", Flows { credit: Flow::Issued, debit: Flow::Revoked };
    Import = "import", always(Flow::Issued);
    OrderEarn = "order_earn", always(Flow::Issued);
    OrderRedeem = "order_redeem", always(Flow::Redeemed);
    /// A refund gives back points that its order redeemed.
    OrderReturn = "order_return", always(Flow::Redeemed);
    /// A refund takes back points that its order earned.
    OrderRevoke = "order_revoke", always(Flow::Revoked);
    /// A member pays for an issued code.
    Reward = "reward", always(Flow::Redeemed);
    /// An issued code is returned, and its points go back.
    RewardReturn = "reward_return", always(Flow::Redeemed);
    /// Another member's order has used this member's referral code.
    Referral = "referral", always(Flow::Issued);
    ReferralRevoke = "referral_revoke", always(Flow::Revoked);
    /// Points, a debt or status points go to the other member of a merge.
    MergeOut = "merge_out", always(Flow::Internal);
    MergeIn = "merge_in", always(Flow::Internal);
    /// An erased member's points or debt are written off.
    Forfeit = "forfeit", always(Flow::Revoked);
    /// The account itself posts this kind when points lapse.
    Expire = "expire", always(Flow::Lapsed);
    /// The account itself posts this kind when points pay the member's debt.
    Repay = "repay", always(Flow::Revoked);
}

impl EntryKind {
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_kinds_share_a_name() {
        for &kind in EntryKind::ALL {
            assert_eq!(EntryKind::from_name(kind.name()), Some(kind));
        }
    }
}
