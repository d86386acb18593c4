//! The decision table for a node subnet. `C` is a cluster, `T` a table and `I` a table's id.

/// Whose nodes are in the subnet, of the clusters that route their pods by table.
#[derive(Clone, Copy, Debug)]
pub enum Nodes<C> {
    Of(C),
    /// One cluster's, which `netmend-clusters` leaves out.
    LeftOut(C),
    OfSeveral,
    OfNone,
}

/// The table that the subnet has.
#[derive(Clone, Copy, Debug)]
pub enum Has<T, I> {
    /// None. `last` is the one last seen on it, if that still exists.
    Nothing {
        last: Option<T>,
    },
    /// None, because somebody removed it from a cluster of which nothing else is left.
    LeftDetached,
    ItsClusters(I),
    /// One that is no cluster's, and whose tag agrees to copies of the pod routes.
    Consenting(T),
    Another(I),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Choice<C, T, I> {
    Converged(C, I),
    /// Attach the table that was last seen on it.
    Restore(C, T),
    /// Attach the table that the cluster writes to.
    Attach(C, T),
    /// Keep the cluster's pod routes in the table that it has.
    Mirror(C, T),
    /// Remove the copies of clusters that have gone, and add nothing.
    Prune(T),
    NeedsNothing,
    LeaveDetached(C),
    NotRequested(C),
    RefuseSeveral,
    RefuseNoTable(C),
    RefuseForeignTable(C, I),
}

/// `offered` is the table that the cluster writes to, if that is known. The first row that fits wins.
#[rustfmt::skip]
pub fn choose<C, T, I>(nodes: Nodes<C>, has: Has<T, I>, offered: Option<T>) -> Choice<C, T, I> {
    use {Choice::*, Has::*, Nodes::*};
    match (nodes, has, offered) {
        (OfSeveral,  _,                         _)       => RefuseSeveral,
        (LeftOut(c), _,                         _)       => NotRequested(c),
        (OfNone,     Consenting(t),             _)       => Prune(t),
        (OfNone,     _,                         _)       => NeedsNothing,
        (Of(c),      ItsClusters(i),            _)       => Converged(c, i),
        (Of(c),      LeftDetached,                 _)       => LeaveDetached(c),
        (Of(c),      Nothing { last: Some(t) }, _)       => Restore(c, t),
        (Of(c),      _,                         None)    => RefuseNoTable(c),
        (Of(c),      Nothing { last: None },    Some(t)) => Attach(c, t),
        (Of(c),      Consenting(t),             Some(_)) => Mirror(c, t),
        (Of(c),      Another(i),                Some(_)) => RefuseForeignTable(c, i),
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;

    type Row = (Nodes<&'static str>, Has<&'static str, ()>, Option<&'static str>);

    fn every_row() -> impl Iterator<Item = Row> {
        let nodes = [Nodes::Of("aks"), Nodes::LeftOut("aks"), Nodes::OfSeveral, Nodes::OfNone];
        let bare =
            [Has::Nothing { last: None }, Has::Nothing { last: Some("last") }, Has::LeftDetached];
        let has = bare.into_iter().chain([
            Has::ItsClusters(()),
            Has::Consenting("theirs"),
            Has::Another(()),
        ]);
        iproduct!(nodes, has, [None, Some("offered")])
    }

    #[test]
    fn only_a_bare_subnet_of_one_served_cluster_is_given_a_table() {
        for row @ (nodes, has, offered) in every_row() {
            if let Choice::Restore(..) | Choice::Attach(..) = choose(nodes, has, offered) {
                assert!(matches!(row, (Nodes::Of(_), Has::Nothing { .. }, _)), "{row:?}");
            }
        }
    }

    #[test]
    fn routes_are_written_only_to_a_table_that_consents() {
        for row @ (nodes, has, offered) in every_row() {
            if let Choice::Mirror(_, table) | Choice::Prune(table) = choose(nodes, has, offered) {
                assert_eq!(table, "theirs", "{row:?}");
            }
        }
    }

    #[test]
    fn only_the_clusters_table_is_called_converged() {
        for row @ (nodes, has, offered) in every_row() {
            let converged = matches!(choose(nodes, has, offered), Choice::Converged(..));
            assert_eq!(
                converged,
                matches!(row, (Nodes::Of(_), Has::ItsClusters(()), _)),
                "{row:?}"
            );
        }
    }

    #[test]
    fn the_table_last_seen_goes_before_the_one_offered() {
        let bare = |last| choose(Nodes::Of("aks"), Has::<_, ()>::Nothing { last }, Some("offered"));
        assert_eq!(bare(Some("last")), Choice::Restore("aks", "last"));
        assert_eq!(bare(None), Choice::Attach("aks", "offered"));
    }
}
