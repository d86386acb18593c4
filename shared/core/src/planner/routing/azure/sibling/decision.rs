//! The decision table for a sibling subnet. `C` is a cluster and `T` a table.

/// The table that the subnet has.
#[derive(Clone, Copy, Debug)]
pub enum Has<C, T> {
    Nothing,
    /// The mirror that netmend made for it.
    OwnMirror(T),
    /// A cluster's, which netmend never writes to, whatever it is tagged with.
    Clusters(T, C, Role, Grip),
    /// Somebody's, whose tag agrees to copies of some cluster's routes.
    Consenting(T),
    /// Somebody's, which has not agreed.
    Another(T, Grip),
}

/// What the cluster whose table it has is to the subnet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// The only one that it is to serve.
    Sole,
    OneOfSeveral,
    /// Asked for, but refused for now. It may work again.
    Refused,
    /// Asked for, but it needs no routes any more.
    Finished,
    /// `netmend-clusters` leaves it out.
    LeftOut,
}

/// Whether netmend may take the table off the subnet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grip {
    /// Somebody else attached it, and it is in nobody's way.
    Theirs,
    /// netmend attached it.
    Ours,
    /// Its cluster needs to delete it, and cannot while the subnet has it. Or the VNet prefers a mirror.
    MustGo,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Choice<C, T> {
    Converged(T, C),
    /// Give it the cluster's table or a mirror, in place of whatever it has.
    Attach,
    /// Give it a mirror in place of a table that somebody else attached, unless that loses a route.
    Widen,
    /// Detach the table.
    LetGo(C),
    /// Attach, or if that is refused, detach the table all the same.
    AttachOrLetGo(C),
    KeepOwnMirror(T),
    /// Copy in the routes that the table agrees to, and report the others.
    CopyInto(T),
    RefuseClustersTable(T, C),
    Leave,
}

/// `needy` says that there is a cluster for it to serve. The first row that fits wins.
#[rustfmt::skip]
pub fn choose<C, T>(has: Has<C, T>, needy: bool) -> Choice<C, T> {
    use {Choice::*, Grip::*, Has::*, Role::*};
    match (has, needy) {
        (Nothing,                                 true)  => Attach,
        (Nothing,                                 false) => Leave,
        (OwnMirror(t),                            _)     => KeepOwnMirror(t),
        (Clusters(t, c, Sole,     Theirs | Ours), _)     => Converged(t, c),
        (Clusters(_, _, Refused,  _),             _)     => Leave,
        (Clusters(_, c, Finished, Ours | MustGo), false) => LetGo(c),
        (Clusters(_, c, Finished, MustGo),        true)  => AttachOrLetGo(c),
        (Clusters(..),                            false) => Leave,
        (Clusters(_, _, _,        Ours | MustGo), true)  => Attach,
        (Clusters(_, _, OneOfSeveral, Theirs),    true)  => Widen,
        (Clusters(t, c, _,        Theirs),        true)  => RefuseClustersTable(t, c),
        (Another(_, Ours | MustGo),               true)  => Attach,
        (Another(_, Ours | MustGo),               false) => Leave,
        (Another(t, Theirs) | Consenting(t),      _)     => CopyInto(t),
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;

    const GRIPS: [Grip; 3] = [Grip::Theirs, Grip::Ours, Grip::MustGo];

    fn every_row() -> impl Iterator<Item = (Has<(), ()>, bool)> {
        let roles = [Role::Sole, Role::OneOfSeveral, Role::Refused, Role::Finished, Role::LeftOut];
        let has = (iproduct!(roles, GRIPS).map(|(role, grip)| Has::Clusters((), (), role, grip)))
            .chain(GRIPS.map(|grip| Has::Another((), grip)))
            .chain([Has::Nothing, Has::OwnMirror(()), Has::Consenting(())]);
        iproduct!(has, [false, true])
    }

    #[test]
    fn a_table_that_somebody_else_attached_is_not_simply_replaced_unless_it_blocks_its_cluster() {
        for row @ (has, needy) in every_row() {
            if let Has::Clusters(.., Grip::Theirs)
            | Has::Another((), Grip::Theirs)
            | Has::Consenting(()) = has
            {
                assert!(
                    !matches!(
                        choose(has, needy),
                        Choice::Attach | Choice::LetGo(()) | Choice::AttachOrLetGo(())
                    ),
                    "{row:?}"
                );
            }
        }
    }

    #[test]
    fn only_the_table_of_one_of_several_served_clusters_is_widened() {
        for row @ (has, needy) in every_row() {
            let is_due =
                matches!(row, (Has::Clusters((), (), Role::OneOfSeveral, Grip::Theirs), true));
            assert_eq!(choose(has, needy) == Choice::Widen, is_due, "{row:?}");
        }
    }

    #[test]
    fn a_clusters_table_is_never_written_to() {
        for row @ (has, needy) in every_row().filter(|(has, _)| matches!(has, Has::Clusters(..))) {
            assert!(
                !matches!(choose(has, needy), Choice::CopyInto(()) | Choice::KeepOwnMirror(())),
                "{row:?}"
            );
        }
    }

    #[test]
    fn a_subnet_is_left_bare_only_by_a_finished_cluster_with_none_to_follow() {
        for row @ (has, needy) in every_row() {
            if choose(has, needy) == Choice::LetGo(()) {
                assert!(
                    matches!(row, (Has::Clusters((), (), Role::Finished, _), false)),
                    "{row:?}"
                );
            }
        }
    }

    #[test]
    fn a_cluster_that_is_only_refused_keeps_its_table() {
        for (grip, needy) in iproduct!(GRIPS, [false, true]) {
            assert_eq!(choose(Has::Clusters((), (), Role::Refused, grip), needy), Choice::Leave);
        }
    }

    #[test]
    fn a_table_that_must_go_is_replaced_even_while_its_cluster_is_served() {
        assert_eq!(choose(Has::Clusters((), (), Role::Sole, Grip::MustGo), true), Choice::Attach);
    }
}
